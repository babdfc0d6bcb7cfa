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
    python_requires="==3.14.*",  # TensorFlow has no build for 3.15
    packages=find_packages(include=["lgcap_tf", "lgcap_tf.*"]),
    package_data={
        "lgcap_tf": ["presets/*"],
        "lgcap_tf.knowledge": ["*.yaml", "WORDNET_NOTICE"],
        "lgcap_tf.language.parser": ["english.npz", "NOTICE"],
        "lgcap_tf.synthetic.figures": ["colours.csv"],
        "lgcap_tf.train": ["recipes/*/*.yaml"],
    },
    install_requires=[
        "filelock>=4",
        "grpcio>=1.86",
        "h5py>=3.15",
        "huggingface-hub>=2",
        "ijson>=3.6",
        "keras>=3.16,<4",
        "keras-tuner>=1.4.8,<2",
        "matplotlib>=3.11",
        "mitsuba>=3.10",
        "msgspec>=0.23",
        "nltk>=3.10",
        "numpy>=2.5,<2.6",  # TensorFlow 2.22 fails to import with 2.6
        "pillow>=13",
        "platformdirs>=4",
        "protobuf>=7",
        "pyyaml>=6",
        "safetensors>=0.8",
        "tensorboard>=2.22",
        "tensorflow==2.22.*",
        "tensorflow-serving-api>=2.21",
        "tensorflow-text==2.22.*",  # must match TensorFlow
        "tqdm>=4.70",
        "trimesh>=5",
    ],
    extras_require={
        "gpu": ["tensorflow[and-cuda]==2.22.*; platform_system == 'Linux'"],
        "stanza": ["stanza>=1.15", "torch>=2.15,<2.16"],  # 2.16 refuses stanza's model files
    },
    entry_points={"console_scripts": ["lgcap = lgcap_tf.cli:main"]},
)
