# Activity and place as two tasks that share the sensors. The person is at home at first.
#   worthsense run --config configs/sim-places.yaml
#   worthsense label home --task place
sensors:
  accelerometer: {driver: sim}
  wifi: {driver: sim}
  gps: {driver: sim}
  battery: {driver: sim}

tasks:
  activity:
    recogniser: starter
    policy: balanced
  place:
    recogniser: places
