"""A small log that the CSV tests spell in many ways."""

CLEAN = "t,u_a,u_b,s_x,s_y\n0,0,0,1.5,2\n0.5,1.25,-2,,3.5\n1,0.5,0.001,inf,-4\n"
