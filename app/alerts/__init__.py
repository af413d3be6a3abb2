"""Abnormal trips and faulty gantries."""
