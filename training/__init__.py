"""Trains the small models that ship in the package: python3 run.py train DATA_FOLDER"""
