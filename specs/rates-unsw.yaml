# Gain against N, for the best pairs, of Bilot et al. (CSNet 2023), on NF-UNSW-NB15-v2.
# docs/data.md says where to get the file. Put it in downloads/, or name it:
#     sweeps run specs/rates-unsw.yaml PATH/NF-UNSW-NB15-v2.csv
study: rates
data: ../downloads/NF-UNSW-NB15-v2.csv
preset: paper
set:
  sample: 0.1
  lr: 0.002
  seeds: 5
