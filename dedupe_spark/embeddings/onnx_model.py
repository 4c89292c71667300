"""A sentence model, run with ONNX on the executors. The driver finds its files and sends them along."""

import hashlib
import importlib
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from dedupe_spark.arrays import Array
from dedupe_spark.config.fields import FieldConfig
from dedupe_spark.errors import ConfigError

_WEIGHTS = ("onnx/model.onnx", "model.onnx")  # never a quantised file: its vectors depend on the rest of the batch
_POOLING = "1_Pooling/config.json"
_MOST_TOKENS = 256  # unless the tokenizer says otherwise
_TEXTS_AT_ONCE = 20_000
_BATCH_SIZE = 32
_loaded: dict[str, tuple[Any, Any]] = {}  # the last model that this process used


class _Files(NamedTuple):
    weights: bytes  # ONNX holds at most 2 GB in one file
    tokenizer: str


@dataclass(frozen=True)
class OnnxModel:
    identity: str
    files: Any  # shared `_Files`
    takes_first_token: bool  # or else the mean of all
    batch_size: int

    @classmethod
    def of(cls, name: str, field: FieldConfig, share: Callable[[Any], Any]) -> Self:
        place, model = f"fields.{name}.model", str(field.model)
        find = _finder(model, place)
        weights, tokenizer = next(filter(None, map(find, _WEIGHTS)), None), find("tokenizer.json")
        if not (weights and tokenizer):
            raise ConfigError(
                f"{place}: found no model {model!r} with tokenizer.json and onnx/model.onnx. Name a folder that holds "
                "them, or a hub model that this machine can download, such as Xenova/all-MiniLM-L6-v2."
            )
        try:
            files, pooling = _Files(weights.read_bytes(), tokenizer.read_text("utf-8")), find(_POOLING)
            takes_first = bool(pooling and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token"))
            digest = hashlib.sha256(files.weights)
            digest.update(f"{files.tokenizer} {takes_first}".encode())
            identity = f"onnx:{digest.hexdigest()[:24]}"
            list(_run(*_load(identity, lambda: files), ["a trial"], takes_first, 1))
        except ConfigError:
            raise
        except Exception as error:  # onnxruntime's errors have no common base
            raise ConfigError(f"{place}: {model!r} does not run as a sentence model: {str(error)[:300]}") from None
        return cls(identity, share(files), takes_first, field.batch_size or _BATCH_SIZE)

    def batches(self, texts: list[str]) -> Iterator[tuple[Array, Array]]:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            loaded, some = _load(self.identity, lambda: self.files.value), texts[start : start + _TEXTS_AT_ONCE]
            for positions, vectors in _run(*loaded, some, self.takes_first_token, self.batch_size):
                yield positions + start, vectors


def _extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ConfigError(
            f"A model needs the extra `embeddings`, on the driver and the executors, and {module} is missing. "
            "In a clone of dedupe-spark, run: pip install '.[embeddings]'"
        ) from None


def _finder(model: str, place: str) -> Callable[[str], Path | None]:
    for module in ("onnxruntime", "tokenizers"):
        _extra(module)
    folder = Path(model).expanduser()
    if folder.is_dir():
        return lambda file: folder / file if (folder / file).is_file() else None
    if not re.fullmatch(r"\w[\w.-]*(?:/\w[\w.-]*)?", model):
        raise ConfigError(
            f"{place}: there is no folder {model!r}. Name one, or a hub model such as Xenova/all-MiniLM-L6-v2."
        )
    hub = _extra("huggingface_hub")

    def download(file: str) -> Path | None:
        try:
            return Path(hub.hf_hub_download(model, file))
        except (OSError, ValueError, hub.errors.EntryNotFoundError):
            return None

    return download


def _load(identity: str, files: Callable[[], _Files]) -> tuple[Any, Any]:
    if identity not in _loaded:
        runtime, tokenizers = _extra("onnxruntime"), _extra("tokenizers")
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4  # Spark runs a task on each core
        session = runtime.InferenceSession(files().weights, options, providers=["CPUExecutionProvider"])
        tokenizer = tokenizers.Tokenizer.from_str(files().tokenizer)
        tokenizer.padding, tokenizer.truncation = None, tokenizer.truncation or tokenizers.Truncation(_MOST_TOKENS)
        _loaded.clear()
        _loaded[identity] = session, tokenizer.compile()
    return _loaded[identity]


def _run(
    session: Any, tokenizer: Any, texts: list[str], takes_first_token: bool, batch_size: int
) -> Iterator[tuple[Array, Array]]:
    """Texts of one length share a batch. So nothing is padded, and no vector depends on its neighbours."""
    tokens = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
    lengths, outputs = np.array(list(map(len, tokens))), [output.name for output in session.get_outputs()]
    output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
    for length in np.unique(lengths):
        alike = np.flatnonzero(lengths == length)
        for positions in np.split(alike, range(batch_size, len(alike), batch_size)):
            ids = np.array([tokens[position] for position in positions], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            (states,) = session.run([output], {each.name: inputs[each.name] for each in session.get_inputs()})
            if states.ndim == 3:
                states = states[:, 0] if takes_first_token else states.mean(axis=1)
            yield positions, states.astype(float)
