"""Recipes, the local key, descriptors, and the vectors that are made from them."""
