"""A Hugging Face object detector as a teacher."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from engines.errors import PalletwatchError, one_line
from training.precision import autocast_dtype

# DETR was trained on shorter sides of 480 to 800; its time grows with the square of this.
SHORT_SIDE_PX = 416
SURE = 0.9


class HuggingFaceTeacher:
    """Finds the classes of a hub model such as `facebook/detr-resnet-50`."""

    def __init__(self, name: str) -> None:
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.name = name
        try:
            self._processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
            self._model = AutoModelForObjectDetection.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise PalletwatchError(
                f"Cannot load the detector {name} ({one_line(error)}); check its name and the network."
            ) from error
        self._model.eval().to(self._device, memory_format=torch.channels_last)
        labels = self._model.config.id2label
        self.classes: tuple[str, ...] = tuple(labels.get(i, "N/A") for i in range(max(labels) + 1))
        self.sure = (SURE,) * len(self.classes)

    @torch.inference_mode()
    def find(self, rgb: NDArray[np.uint8], min_confidence: float) -> NDArray[np.float32]:
        scale = SHORT_SIDE_PX / min(rgb.shape[:2])
        resized = cv2.resize(rgb, None, fx=scale, fy=scale)
        inputs = self._processor(images=resized, do_resize=False, return_tensors="pt")
        dtype = autocast_dtype(self._device)
        with torch.autocast(self._device.type, dtype, enabled=dtype is not None):
            outputs = self._model(**inputs.to(self._device))
        outputs.logits, outputs.pred_boxes = outputs.logits.float(), outputs.pred_boxes.float()
        (found,) = self._processor.post_process_object_detection(
            outputs, threshold=min_confidence, target_sizes=[rgb.shape[:2]]
        )
        columns = [found["boxes"], found["scores"][:, None], found["labels"][:, None]]
        return torch.cat(columns, dim=1).cpu().numpy()
