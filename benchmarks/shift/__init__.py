"""Natural shifts: the default fit, the alarm, the forecast, intervals and adapting."""
