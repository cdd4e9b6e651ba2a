"""Every number that decides what is believed, with its reason.

Grids, budgets and the scales of a front end stand beside their code: they change how fast an
answer is found, and not whether it is trusted.
"""

# The verdict

#: A matrix is known if the chance that it is more than ``OFF`` off is under ``RISK``: its 95%
#: interval lies within 5%. Revisits alone must do better, since a search has heavier tails.
OFF, RISK, SEARCH_RISK = 0.05, 0.05, 0.002
#: Fewer steps, each a second of driving, are too few to tell how good an answer is.
FEWEST_STEPS = 10
#: Turn gains with a larger relative standard error are no better than a ruler: no partial answer.
USABLE = 0.06
#: Standard errors by which a richer model, or the best of several minima, has to win. A log makes
#: about ten such comparisons, so chance wins one in about 1% of logs.
CLEAR = 3.0
#: The nats per sample that a richer model has to gain as well. A long log makes any slight misfit
#: significant; this is a fall of 3% in the size of the errors.
LEAST_GAIN = 0.03
#: A feature that gains this many nats per sample has most likely found the true cause.
AMPLE_GAIN = 0.3
#: Error bars come from about 18 independent stretches. Student's t needs this much more room than
#: a normal distribution at three standard errors.
CAUTION = 1.15
#: Stretches can agree by chance. No direction gets less than this share of the variance that the
#: terms' own noise implies.
LEAST_SCATTER = 0.5
#: One more factor for revisits, whose likelihood takes samples of one loop for independent ones,
#: and the keyframes at which too few loops hide half of the variance. Both are from ``coverage``.
SEARCH_CAUTION, FEW_KEYFRAMES = 1.35, 400

# Floors: the standard error of what a declaration says and nothing in the log checks

#: A MEMS gyro's scale, by its data sheets.
GYRO_SCALE = 0.02
#: A heading or turn rate in a column, whose device is not even known.
HEADING_SCALE = 0.04
#: An angle that may go round twice or half as fast as the robot, as in a quaternion.
GEARING = 0.5
#: A gyro's bias in rad/s, and a compass' deviation in radians.
GYRO_BIAS, DEVIATION = 0.02, 0.1
#: The lengths of a scanner or tracker, and those of satellite fixes.
RANGE_SCALE, FIX_SCALE = 0.005, 0.001
#: The span of a scanner that does not close a circle, and the angle of a circle that closes.
OPEN_ARC, FULL_CIRCLE = 0.003, 0.0003
#: A depth camera's lengths, and in metres the height of a camera's lens as TF gives it.
DEPTH_SCALE, CAMERA_HEIGHT = 0.008, 0.005
#: The focal length that corners show without a full turn, and with one: lenses are not centred.
SELF_FOCUS, TURN_FOCUS = 0.025, 0.006
#: In radians: how level a floor is, and what the bias of a MEMS accelerometer makes of gravity.
LEVEL_FLOOR, FORCE_BIAS = 0.001, 0.02
#: The turn gains by a few range beams, whose cones are taken for rays.
BEAM_MODEL = 0.003
#: The turn gains by revisits on a smooth drive, whose arcs the keyframes cut short.
KEYFRAME_MODEL = 0.002
#: The speeds that a Twist or an Odometry states: nominal wheel sizes are this good.
NOMINAL_SIZE = 0.05
#: Seconds. Two computers' clocks differ by up to the first; a base obeys within the second.
LARGEST_OFFSET, LARGEST_LAG = 2.2, 1.0

# Independence

#: A wheel slips by at least this share of a second's motion in each second, as a random walk.
#: A source that follows the inputs more closely is computed from them.
LEAST_SLIP = 0.0005
#: Slight slip, in turning and in travel. A source is derived too if its errors stay below this and
#: do not grow with time by ``GROWTH``: they are then rounding or noise on top of an exact sum.
TURN_SLIP, TRAVEL_SLIP, GROWTH = 0.003, 0.0015, 1.25
#: The share of a channel's changes that the motion may leave unexplained, for it to count as a
#: measure of that motion. A deadband leaves 0.1; a sonar or a field of light leaves over 0.5.
UNEXPLAINED = 0.25
#: A channel with this rank correlation to the latest inputs senses the body. A driver who steers
#: by what the sensors see reaches 0.9.
BODY_CHANNEL = 0.96
#: In radians. A heading that drifts further from the way that a place moves is not of that pose.
SHARED_FRAME = 0.04
#: A drive of which no more than this share is new retraces one curve, which any channel can fit.
RETRACED = 0.35
#: Columns that need a power further from 1 than this to fit each other are no scanner's ranges.
MOST_WARP = 0.04
#: Channels are range beams if this share of the ends near an earlier wall lie right on it. By
#: chance a fifth do.
WALLS_MET = 0.5

# Sensors against each other, and time against time

#: Gains that differ by less are the same for every practical purpose.
DISCORD = 0.02
#: Standard errors for a test that is made on many sensors or stretches.
BEYOND_CHANCE = 4.0
#: Gains that change by this much between parts of a log are reported for each part.
CHANGE = 0.04
#: The wheels lied where the motion misses by this share of a usual step, and by this many
#: standard errors. A change of floor stays well below it.
GROSS_SHARE, GROSS = 0.3, 6.0
#: With more of the motion than this left out, the rest may be the exception.
MOST_EXCLUDED = 0.6
#: Rivals no farther off than this are the same answer, less sharply known.
NEARBY = 0.2
#: Half the gains are ruled out if they keep less than this share of what revisits give.
ALIAS_SHARE = 0.25
#: A log among several bears the gains out if revisits give it this share of what they give all.
SUPPORT = 0.35
#: A declared span or sweep is wrong if the scans' shapes put it off by more than these shares.
WRONG_SPAN, WRONG_SWEEP = 0.02, 0.3

# The group. Spare coordinates act as features for the kernels, so a larger group can fit better
# than the true one. It has to move the robot differently as well.

#: A turn or a travel out of the plane counts from this share of all turning or travel.
TILT = 0.1
#: In radians per keyframe: a turn that may pass for travel, and one that has no rivals to speak of.
SLOW_TURN, NO_TURN = 0.12, 0.02
#: In nats per keyframe: what a free line of sight gains over a held one, with no travel at all.
LINE_OF_SIGHT = 0.05
#: Standard errors that leave no room for a very different answer, so that none is searched for.
BEYOND_DOUBT = 7.0
