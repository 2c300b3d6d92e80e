# A made-up wearable with a step of one minute: worthsense cmdp configs/cmdp/wearable.yaml
activities:
  - {name: still, error: 0.45, connectivity: 0.95}
  - {name: walking, error: 0.10, connectivity: 0.7}
  - {name: cycling, error: 0.20, connectivity: 0.5}
  - {name: vehicle, error: 0.35, connectivity: 0.6}
transitions:  # from the row's activity to the column's
  - [0.970, 0.024, 0.002, 0.004]
  - [0.080, 0.890, 0.010, 0.020]
  - [0.010, 0.040, 0.950, 0.000]
  - [0.005, 0.035, 0.000, 0.960]
# Plugged in about every ten hours, for about 100 minutes.
charge_spells: {start: 0.0016, stop: 0.01}
battery_capacity: 20
# A full battery lasts five hours active or three days asleep, and charges in 100 minutes.
levels_per_step: {asleep: 0.0046, active: 0.067, charging: 0.2}
data_limit: 0.25
drain: always
