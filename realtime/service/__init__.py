"""What makes the recorder an unattended service: its state, MQTT, webhooks, metrics and the watchdog."""
