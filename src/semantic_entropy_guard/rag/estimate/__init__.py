"""From observations or rankings to figures with intervals. No model is called."""
