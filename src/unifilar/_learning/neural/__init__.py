"""The paper's method: an RNN that predicts, and the discretisers of its state."""
