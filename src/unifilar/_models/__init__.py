"""The neural parts: the recurrent encoder and the paper's discretisers."""
