"""A working method of each kind, which `new-plugin` copies under the name that it is given."""
