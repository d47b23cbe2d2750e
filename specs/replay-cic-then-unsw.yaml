# Memory replay as in Tran and Park: CIC-IDS2017, then UNSW-NB15.
# docs/data.md says where to get the files. Put them in downloads/, or name them:
#     sweeps run specs/replay-cic-then-unsw.yaml PATH/GeneratedLabelledFlows.zip 'PATH/UNSW-NB15_[1-4].csv'
study: buffer
data:
  - ../downloads/GeneratedLabelledFlows.zip
  - ../downloads/UNSW-NB15_[1-4].csv
preset: paper
set:
  # The paper takes 26,554 and 56,000 flows. These are random ones, some 50,000 of each.
  sample: 0.02
  sampler: mean-of-feature
  alpha: paper
  # It does not say how one model reads both datasets' columns, so both ways are run.
  space: [shared, ranked]
  seeds: 5
