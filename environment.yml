# conda env create -f environment.yml && conda activate relpfn && make paper VENV=$CONDA_PREFIX
name: relpfn
channels: [conda-forge]
dependencies:
  - python=3.14
  - make
  - pytorch-cpu>=2.13
  - pip
  - pip:
      - -e .[paper,dev]
