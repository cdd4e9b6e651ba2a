"""Where eyes go and how long they stay.

After Wilming, Harst, Schmidt and Koenig, "Saccadic momentum and facilitation of return saccades
contribute to an optimal foraging strategy" (2013). Angles and lengths are degrees.
"""
