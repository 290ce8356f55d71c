"""The three kinds of data (curves, points, sequences), and the model that a job keeps of each."""
