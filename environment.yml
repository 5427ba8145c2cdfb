# conda env create -f environment.yml && conda activate relpfn && make paper VENV=$CONDA_PREFIX
name: relpfn
channels: [conda-forge]
dependencies:
  - python>=3.11
  - make
  - pytorch-cpu>=2.10
  - pandas>=3.0
  - pyarrow>=20
  - numba>=0.61
  - scikit-learn>=1.7
  - matplotlib-base
  - networkx>=3.4
  - sqlalchemy>=2.0
  - pydantic>=2.7
  - safetensors
  - jupyterlab>=4
  - jupytext>=1.17
  - papermill>=2.6
  - pip
  - pip:
      - -e .[paper,dev]
