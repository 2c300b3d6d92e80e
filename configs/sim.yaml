# A simulated person in real time. They sleep for the first five to twelve minutes.
#   worthsense run --config configs/sim.yaml
sensors:
  accelerometer:
    driver: sim
    modes: [off, wake_on_motion, 10hz, 25hz, 50hz]
  gps:
    driver: sim
    modes: [off, on]
    warmup_s: 5
  wifi: {driver: sim}
  heart_rate: {driver: sim}
  meter: {driver: sim}
  battery: {driver: sim}

currents: galaxy-s4

tasks:
  activity:
    recogniser: starter
    policy: balanced  # or saver, accurate, or a file from `worthsense optimize`
