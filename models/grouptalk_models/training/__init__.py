"""What training is for every family: phases, GroupTalk's loop, the ranking objective and calibration."""
