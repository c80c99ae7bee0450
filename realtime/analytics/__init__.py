"""The tracker, floor geometry and rules: functions of detections and time, with no threads or files."""
