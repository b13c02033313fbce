"""The host's side of the kernel tests: fetches a kernel, builds an initrd and runs QEMU."""
