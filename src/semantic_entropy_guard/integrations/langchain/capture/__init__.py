"""Records a request, and finds in it the answer, its question and its evidence."""
