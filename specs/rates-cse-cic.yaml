# Gain against N, for the best pairs, of Bilot et al. (CSNet 2023), on NF-CSE-CIC-IDS2018-v2.
# docs/data.md says where to get the file. Put it in downloads/, or name it:
#     sweeps run specs/rates-cse-cic.yaml PATH/NF-CSE-CIC-IDS2018-v2.csv
study: rates
data: ../downloads/NF-CSE-CIC-IDS2018-v2.csv
preset: paper
set:
  sample: 0.1
  lr: 0.003
  seeds: 5
