# A task of your own, with named settings, periodic modes and the time of day.
#   worthsense simulate --people 1 --hours 72 --out traces
#   worthsense train traces --config configs/sim-places.yaml --out configs/places
#   worthsense run --config configs/sim-places.yaml
sensors:
  wifi:
    driver: sim
    modes: [off, on, on_every_10]
  gps:
    driver: sim
    modes: [off, on_every_10]
  time_of_day: {driver: sim}

settings:
  clock: {time_of_day: on}
  glance: {wifi: on_every_10, time_of_day: on}
  glance_with_gps: {wifi: on_every_10, gps: on_every_10, time_of_day: on}
  scan: {wifi: on}

tasks:
  place:
    recogniser: places
    step_s: 30
