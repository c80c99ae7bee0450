"""From an FP32 graph to an INT8 one."""
