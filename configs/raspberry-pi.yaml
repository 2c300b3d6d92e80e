# A Raspberry Pi on a battery. docs/drivers.md has the wiring.
#   worthsense doctor --config configs/raspberry-pi.yaml
#   worthsense calibrate --config configs/raspberry-pi.yaml
#   worthsense run --config configs/raspberry-pi.yaml
sensors:
  accelerometer: {driver: adxl345}  # or lis3dh, or mpu6050
  gps:
    driver: nmea
    options: {port: /dev/serial0, baud: 9600}
  wifi: {driver: networkmanager}
  meter:
    driver: ina219
    options: {shunt_ohm: 0.1}
  # heart_rate:
  #   driver: ble_heart_rate
  #   options: {address: "C0:FF:EE:00:00:01"}  # `worthsense doctor` lists the straps in range

# A phone's currents. After `worthsense calibrate`, change this to currents.yaml.
currents: galaxy-s4

tasks:
  activity:
    recogniser: starter
    policy: balanced  # or saver, accurate, or a file from `worthsense optimize`
