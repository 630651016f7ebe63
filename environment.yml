# From the checkout: conda env create -f environment.yml && conda activate thermolib
name: thermolib
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[test]
