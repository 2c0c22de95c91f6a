"""Which cubin a loaded kernel came from. A name alone never decides that."""
