"""Kinds of model. Only pictures and text cross the boundary of one."""
