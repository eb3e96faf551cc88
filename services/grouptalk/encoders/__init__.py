"""Image encoders in ONNX Runtime: pixels in, one vector out."""

from grouptalk.encoders.encoder import Encoder, load_encoder, prepare_encoder
from grouptalk.encoders.specs import ENCODERS, EncoderSpec
from grouptalk.encoders.weights import encoder_weights

__all__ = ["ENCODERS", "Encoder", "EncoderSpec", "encoder_weights", "load_encoder", "prepare_encoder"]
