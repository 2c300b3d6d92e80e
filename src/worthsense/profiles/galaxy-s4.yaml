# A Samsung Galaxy S4, measured at its battery by Janko and Luštrek: Table 1 of "Using Markov
# Chains and Multi-Objective Optimization for Energy-Efficient Context Recognition".
# Their Bluetooth link carried the heart rate. GPS added 40 mA whatever else was on (section 4.4).
version: 1
sleep_ma: 20
supply_v: 3.8  # the battery's nominal voltage; not from the paper
measurements:
  - {current_ma: 24, modes: {accelerometer: 5hz}}
  - {current_ma: 46, modes: {accelerometer: 50hz}}
  - {current_ma: 45, modes: {heart_rate: on}}
  - {current_ma: 30, modes: {wifi: on}}
  - {current_ma: 55, modes: {sound: on}}
  - {current_ma: 60, modes: {gps: on}}
  - {current_ma: 52, modes: {accelerometer: 50hz, heart_rate: on}}
  - {current_ma: 70, modes: {accelerometer: 50hz, wifi: on}}
  - {current_ma: 61, modes: {accelerometer: 50hz, sound: on}}
  - {current_ma: 75, modes: {heart_rate: on, wifi: on}}
  - {current_ma: 68, modes: {heart_rate: on, sound: on}}
  - {current_ma: 84, modes: {wifi: on, sound: on}}
  - {current_ma: 74, modes: {accelerometer: 50hz, heart_rate: on, wifi: on}}
  - {current_ma: 70, modes: {accelerometer: 50hz, heart_rate: on, sound: on}}
  - {current_ma: 85, modes: {accelerometer: 50hz, wifi: on, sound: on}}
  - {current_ma: 90, modes: {heart_rate: on, wifi: on, sound: on}}
  - {current_ma: 100, modes: {accelerometer: 50hz, heart_rate: on, wifi: on, sound: on}}
