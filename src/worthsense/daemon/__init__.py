"""The asyncio service: sensors, steps, log and MQTT."""
