"""Heritrix 1's order.xml and Heritrix 3's crawler-beans.

The two differ in syntax and spelling far more than in meaning. So each is first read into the same `Profile` of
objects and settings, and one translation serves both.
"""
