"""Makes a suite's toolchains ready: installs, builds or finds them."""
