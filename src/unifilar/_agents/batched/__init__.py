"""The batched core: array-valued environments, a replay on the device, and fixed shapes.

Acting and updating read only fixed buffers and never wait for a value, so on CUDA each is one
graph. Random numbers are drawn on the host and sent with the inputs. A run therefore draws the
same ones on every device, and its checkpoint can be resumed on another.
"""
