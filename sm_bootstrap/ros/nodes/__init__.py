"""One module per node: parameters in, conversion, a library call, messages out."""
