import struct
import zlib

import cv2
import numpy as np
import pytest

from engines.errors import PalletwatchError
from engines.images import decode_image


def test_oversized_image_is_a_clear_error():
    png = bytearray(cv2.imencode(".png", np.zeros((1, 1), np.uint8))[1])
    struct.pack_into(">II", png, 16, 40_000, 40_000)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    with pytest.raises(PalletwatchError, match=r"huge\.png is too large"):
        decode_image(bytes(png), "huge.png")
