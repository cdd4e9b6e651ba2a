"""Bodies with inertia and friction, on the optional MuJoCo."""
