"""When each value was known. A feature may read a value only if we can say so.

The values decide, and names only break ties. Each test can only take something away from the features, so it is sound
for it to look at the whole database, the future of any cutoff included.
"""
