"""What the stored games show: shift in cards and features."""
