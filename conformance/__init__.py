"""How kernels are tested: cases, judging, isolation and the pytest suite."""
