"""Which 16-bit type, if any, makes a device faster."""

import torch


def autocast_dtype(device: torch.device) -> torch.dtype | None:
    """BF16 where the hardware has it, FP16 on older cards, and None (FP32) on other CPUs."""
    if device.type == "cuda":
        native_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native_bf16 else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None
