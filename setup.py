from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="lgcap-tf",
    description="Capsule networks guided by language, on Keras 3 and TensorFlow",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    version="0.1.0",
    # The code is MIT. The parser's weights, also inside the preset, keep their treebanks' licence,
    # and the table of parts keeps WordNet's.
    license_expression="MIT AND CC-BY-SA-4.0 AND LicenseRef-WordNet",
    license_files=["LICENSE", "lgcap_tf/language/parser/NOTICE", "lgcap_tf/knowledge/WORDNET_NOTICE"],
    python_requires=">=3.11",
    packages=find_packages(include=["lgcap_tf", "lgcap_tf.*"]),
    package_data={
        "lgcap_tf": ["presets/*"],
        "lgcap_tf.knowledge": ["*.yaml", "WORDNET_NOTICE"],
        "lgcap_tf.language.parser": ["english.npz", "NOTICE"],
        "lgcap_tf.synthetic.figures": ["colours.csv"],
        "lgcap_tf.train": ["recipes/*/*.yaml"],
    },
    install_requires=[
        "filelock>=3.13",
        "grpcio>=1.70",
        "h5py>=3.11",
        "huggingface-hub>=1",
        "ijson>=3.5",
        "keras>=3.15.1,<4",
        "keras-tuner>=1.4.8,<2",
        "matplotlib>=3.9",
        "mitsuba>=3.9",
        "msgspec>=0.19",
        "nltk>=3.10",
        "numpy>=2",
        "pillow>=11",
        "platformdirs>=4",
        "protobuf>=6",
        "pyyaml>=6",
        "safetensors>=0.5",
        "tensorboard>=2.20",
        # tensorflow-serving-api stops at 2.21, and tensorflow-text must match TensorFlow.
        "tensorflow==2.21.*",
        "tensorflow-serving-api==2.21.*",
        "tensorflow-text==2.21.*",
        "tqdm>=4.66",
        "trimesh>=5",
    ],
    extras_require={
        "gpu": ["tensorflow[and-cuda]==2.21.*; platform_system == 'Linux'"],
        "stanza": ["stanza>=1.15", "torch>=2.13"],
    },
    entry_points={"console_scripts": ["lgcap = lgcap_tf.cli:main"]},
)
