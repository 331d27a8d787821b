"""A seeded simulation of one embedded installation. docs/guarantees.md says what it shows, and how to run it.

disk    what a kill or a power cut leaves of the files
model   what should count, in plain lists and sets
host    the real engine, with a set clock and with its background work taken in turns
world   game servers, moderators and accidents, chosen by the seed
"""
