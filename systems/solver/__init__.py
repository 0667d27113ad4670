"""Sequential impulses in soft substeps, on wide constraints: one constraint in each SIMD lane.

The scheme follows Erin Catto's Box3D: collide once; then in each substep accelerate, warm start, solve with a soft
bias, move, and relax. `stage` is that loop, `kinds` the table of what runs in it, and `bodies` integrates. `colouring`
puts constraints that share no body side by side. The engine's own kinds are `contacts`, `joints` and `articulations`.

The derivations use these symbols:

    v, w    a body's linear and angular velocity; V stands for those of both bodies, A and B
    M       their masses and inertia tensors, as one matrix
    r       from a body's centre of mass to the anchor
    C       the position error, which is to be 0, or at least 0
    J       the Jacobian: dC/dt = J V
    K       J M^-1 J^T, the inverse of the effective mass
    p       the accumulated impulse; a change dp adds M^-1 J^T dp to V
    h       the length of a substep

A rigid row takes dp = -(J V + bias) / K. `impulses.softness` derives the soft one.
"""
