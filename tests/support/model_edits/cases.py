"""A seed gives a folder with one or two edits."""

import contextlib
import random
import shutil

import torch

from support.model_edits import (
    adapter_edits,
    config_edits,
    file_edits,
    pipeline_edits,
    tokenizer_edits,
    weight_edits,
)
from support.model_edits.bases import build, draw_base
from support.model_edits.folders import DoesNotApply

# How often each is drawn. An edit takes a Case, changes its folder, and returns an Edit.
_WEIGHTS = {
    config_edits.change_model_config: 22,
    config_edits.change_tokenizer_config: 14,
    config_edits.change_pipeline_config: 4,
    config_edits.change_transformer_module: 9,
    config_edits.change_later_module: 7,
    config_edits.respell_rotary_positions: 6,
    config_edits.add_unknown_key: 5,
    tokenizer_edits.replace_part: 8,
    tokenizer_edits.use_bare_metaspace: 3,
    tokenizer_edits.change_option: 6,
    tokenizer_edits.set_truncation_or_padding: 2,
    tokenizer_edits.change_class: 6,
    tokenizer_edits.add_token: 10,
    tokenizer_edits.change_listed_token: 3,
    tokenizer_edits.add_chat_template: 4,
    pipeline_edits.add_module: 3,
    pipeline_edits.change_module_list: 2,
    pipeline_edits.move_transformer: 1,
    pipeline_edits.respell_transformer_config: 2,
    pipeline_edits.respell_pooling: 2,
    weight_edits.add_task_head: 2,
    weight_edits.add_tensor: 3,
    weight_edits.add_buffer: 1,
    weight_edits.remove_tensor: 1,
    weight_edits.change_dtype: 2,
    weight_edits.rename_tensors: 2,
    weight_edits.change_weight_files: 2,
    adapter_edits.add_adapter: 10,
    file_edits.add_file: 3,
    file_edits.remove_file: 3,
    file_edits.leave_other_vocabulary: 2,
}


class Case:
    """Its folder is made under `root`, as are the unedited folders that cases share."""

    def __init__(self, seed, root):
        self.seed = seed
        self.root = root
        self.chance = random.Random(seed)
        self.base = draw_base(self.chance)
        self.folder = shutil.copytree(build(self.base, root), root / f"seed-{seed}")
        self.edits = []
        torch.manual_seed(seed)
        count = self.chance.choice([1, 1, 2])
        while len(self.edits) < count:
            (edit,) = self.chance.choices([*_WEIGHTS], _WEIGHTS.values())
            with contextlib.suppress(DoesNotApply):
                self.edits.append(edit(self))

    @property
    def is_harmless(self):
        return all(edit.is_harmless for edit in self.edits)

    @property
    def kind(self):
        return " + ".join(sorted(edit.kind for edit in self.edits))

    def __str__(self):
        return f"seed {self.seed} ({self.base}): {'; '.join(map(str, self.edits))}"
