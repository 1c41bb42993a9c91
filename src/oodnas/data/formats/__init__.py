"""Readers for the file formats that parallel text comes in."""
