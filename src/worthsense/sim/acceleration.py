"""Simulated acceleration, in m/s² along up, forward and sideways, without gravity.

Each call draws its own cadence, strength and roughness from wide ranges, so that a recogniser
trained here meets many ways of moving and of wearing a device.
"""

import numpy as np

from worthsense.samples import GRAVITY_MPS2, Floats
from worthsense.sim.routine import CYCLING, RUNNING, VEHICLE, WALKING, Bout

RATE_HZ = 50
_HARMONICS = np.arange(1, 9) / 2  # of the cadence; the halves are strides and arm swings


def body_acceleration(bout: Bout, count: int, rng: np.random.Generator) -> Floats:
    """[count, 3]"""
    if bout.activity == WALKING:
        return _gait(count, rng, rng.uniform(1.3, 2.2), _spread(rng, 0.7, 4.5))
    if bout.activity == RUNNING:
        return _gait(count, rng, rng.uniform(2.4, 3.1), _spread(rng, 5, 12))
    if bout.activity == CYCLING:
        pedals = _rhythm(
            count, rng, rng.uniform(1.8, 3.2), _spread(rng, 0.2, 1.2), (0.6, 1, 0.8), swing=0.4
        )
        road = _noise(count, rng, 5, 25, _spread(rng, 0.6, 2.5))
        pedals += road * (1, 0.6, 0.5) + _noise(count, rng, 0.05, 1, 0.3)
        return pedals
    if bout.activity == VEHICLE:
        engine_and_road = _noise(count, rng, 6, 25, _spread(rng, 0.12, 0.5))
        springs = _noise(count, rng, 0.8, 3, _spread(rng, 0.12, 0.5)) * (1, 0.4, 0.4)
        engine_and_road += springs + _noise(count, rng, 0.02, 0.2, 0.5) * (0.1, 1, 0.8)
        return engine_and_road
    return np.zeros((count, 3)) if bout.asleep else _rest(count, rng)


def _spread(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _noise(
    count: int, rng: np.random.Generator, low_hz: float, high_hz: float, rms: float
) -> Floats:
    length = max(256, 1 << (count - 1).bit_length())
    low = max(1, round(low_hz * length / RATE_HZ))
    high = max(low + 1, round(high_hz * length / RATE_HZ))
    spectrum = np.zeros((3, length // 2 + 1), complex)
    spectrum[:, low:high] = rng.standard_normal((3, 2 * (high - low))).view(complex)
    noise: Floats = np.fft.irfft(spectrum)[:, :count].T * (rms * length / 2 / np.sqrt(high - low))
    return noise


def _rhythm(
    count: int,
    rng: np.random.Generator,
    cadence_hz: float,
    size: float,
    axes: tuple[float, ...],
    swing: float,
) -> Floats:
    wander = _noise(count, rng, 0.05, 0.5, 1)
    phase = np.cumsum(cadence_hz * (1 + _spread(rng, 0.02, 0.08) * wander[:, 0])) * (
        2 * np.pi / RATE_HZ
    )
    strength = rng.uniform(0.2, 1, (len(_HARMONICS), 3)) * axes
    strength *= _HARMONICS[:, None] ** -rng.uniform(0.2, 2)
    strength[::2] *= swing * np.array((0.4, 1, 1.3))
    strength[1, 0] = axes[0]
    offset = rng.uniform(0, 2 * np.pi, strength.shape)
    angles = (phase[:, None] * _HARMONICS).astype(np.float32)
    waves = np.sin(angles) @ (strength * np.cos(offset)) + np.cos(angles) @ (
        strength * np.sin(offset)
    )
    scaled: Floats = size * waves * (1 + 0.12 * wander[:, 1:2])
    return scaled


def _gait(count: int, rng: np.random.Generator, cadence_hz: float, size: float) -> Floats:
    """On a wrist or a thigh the swing of the limb, once a stride, can outdo the steps."""
    axes = (1, rng.uniform(0.4, 1.1), rng.uniform(0.3, 0.8))
    steps = _rhythm(count, rng, cadence_hz, size, axes, swing=_spread(rng, 0.08, 1.2))
    # Heel strikes, and a loose strap or pocket, add anything from a little to a lot of rattle.
    return steps + _noise(count, rng, 0.3, rng.uniform(5, 25), size * _spread(rng, 0.04, 0.6))


def _rest(count: int, rng: np.random.Generator) -> Floats:
    """Sway, and now and then a gesture or a shift of posture, which also tilts the device."""
    t_s = np.arange(count) / RATE_HZ
    sway: Floats = _noise(count, rng, 0.1, rng.uniform(1, 6), _spread(rng, 0.005, 0.15)) * (
        0.5,
        1,
        1,
    )
    envelope = np.zeros(count)
    tilt = np.zeros((count, 2))
    for _ in range(rng.poisson(count / RATE_HZ * _spread(rng, 0.01, 0.2))):
        progress = np.clip((t_s - rng.uniform(-2, t_s[-1])) / rng.uniform(0.7, 4), 0, 1)
        size = _spread(rng, 0.1, 1.5)
        envelope += size * np.sin(np.pi * progress) ** 2
        tilt += (1 - np.cos(np.pi * progress))[:, None] * rng.normal(0, 0.2 * size, 2)
    if not envelope.any():
        return sway
    pitch, roll = tilt.T
    up = np.column_stack(
        [np.cos(pitch) * np.cos(roll), np.sin(pitch), np.cos(pitch) * np.sin(roll)]
    )
    gestures = envelope[:, None] * _noise(count, rng, 0.3, rng.uniform(2, 8), 1)
    sway += gestures + GRAVITY_MPS2 * (up - (1, 0, 0))
    return sway
