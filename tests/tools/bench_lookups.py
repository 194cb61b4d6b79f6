"""Lookups on the real index against a plain lock: 200 names in 20 packages, and the neighbours of old pins."""

import shutil
import sys
from pathlib import Path

from tests.proof.harness import workspace
from tests.tools.timing import Job, compare, envgen_job

# A release, one of its modules, and ten names in that.
PROJECT = """
accelerate 0.30.1 accelerate Accelerator PartialState init_empty_weights dispatch_model cpu_offload disk_offload notebook_launcher debug_launcher skip_first_batches utils
click 8.1.7 click command option argument group echo Path Choice File style confirm
datasets 2.19.1 datasets load_dataset Dataset DatasetDict Features Value Image Audio ClassLabel load_from_disk concatenate_datasets
diffusers 0.27.2 diffusers AutoencoderKL DDIMScheduler DDPMScheduler UNet2DConditionModel UNet2DModel DiffusionPipeline ConfigMixin ModelMixin SchedulerMixin ControlNetModel
einops 0.8.0 einops rearrange reduce repeat einsum pack unpack parse_shape asnumpy EinopsError layers
gymnasium 0.29.1 gymnasium make Env Wrapper spaces register vector Space ObservationWrapper RewardWrapper ActionWrapper
huggingface-hub 0.36.0 huggingface_hub hf_hub_download snapshot_download HfApi login create_repo upload_file upload_folder model_info whoami ModelCard
imageio 2.34.1 imageio imread imwrite imsave mimread mimsave get_reader get_writer volread volwrite formats
librosa 0.10.2 librosa load stft istft resample feature effects filters power_to_db amplitude_to_db griffinlim
matplotlib 3.8.4 matplotlib.pyplot plot figure savefig imshow show subplots title xlabel ylabel legend
networkx 3.3 networkx Graph DiGraph MultiGraph MultiDiGraph algorithms generators drawing utils convert relabel
omegaconf 2.3.0 omegaconf OmegaConf DictConfig ListConfig MISSING open_dict read_write II SI Node Container
pandas 2.2.2 pandas DataFrame Series read_csv concat merge to_datetime Timestamp Index isna read_json
pillow 10.3.0 PIL.Image open new fromarray Image Resampling merge blend composite frombytes Transpose
pytorch-lightning 2.2.5 pytorch_lightning Trainer LightningModule LightningDataModule Callback seed_everything callbacks loggers strategies utilities plugins
scikit-learn 1.4.2 sklearn.metrics accuracy_score f1_score roc_auc_score confusion_matrix recall_score precision_score auc roc_curve r2_score log_loss
scipy 1.13.1 scipy.spatial KDTree cKDTree distance transform ConvexHull Delaunay Voronoi procrustes distance_matrix Rectangle
timm 0.9.16 timm create_model list_models is_model list_modules model_entrypoint layers models data optim scheduler
tqdm 4.66.4 tqdm tqdm trange auto notebook contrib std utils tqdm_gui TMonitor cli
transformers 4.39.2 transformers AutoModel AutoTokenizer AutoConfig Trainer TrainingArguments pipeline BertModel CLIPModel set_seed AdamW
"""  # noqa: E501


def look_up(with_neighbours: bool) -> None:
    from packaging.version import Version

    from envgen.releases.bounds import NameUse, bounds_of_names, bounds_of_neighbours
    from envgen.releases.lookup import Lookup

    versions, uses = {}, []
    for line in PROJECT.strip().splitlines():
        package, version, module, *names = line.split()
        versions[package] = Version(version)
        uses += [NameUse(f"{module}.{name}", "train.py:1", package) for name in names]
    lookup = Lookup()
    bounds = bounds_of_names(lookup, versions, uses)
    if with_neighbours:
        bounds += bounds_of_neighbours(lookup, versions, uses)
    found = {bound.requirement for bound in bounds}
    if lookup.unchecked or found != ({"huggingface-hub<0.26"} if with_neighbours else set()):
        sys.exit(f"Not the known answer: {found} {lookup.unchecked}")


def lookup_job(folder: Path, what: str, *, cold: bool) -> Job:
    """Its time includes Python's start, which a lock has paid already."""
    cache = folder / f"{what}-{cold}"
    title = f"200 names in 20 packages{' and their neighbours' * (what == 'neighbours')}, {'cold' if cold else 'warm'}"
    return Job(
        title,
        [sys.executable, "-m", "tests.tools.bench_lookups", what],
        folder,
        before=lambda: cold and shutil.rmtree(cache, ignore_errors=True),
        env={"ENVGEN_CACHE_DIR": str(cache), "PYTHONPATH": str(Path(__file__).parents[2])},
    )


def main() -> None:
    with workspace() as folder:
        jobs = [lookup_job(folder, what, cold=cold) for cold in (False, True) for what in ("names", "neighbours")]
        compare(3, envgen_job(folder, "make", "--gpu", "rtx3080", title="A plain lock", fresh=True), *jobs)


if __name__ == "__main__":
    look_up(sys.argv[1] == "neighbours") if sys.argv[1:] else main()
