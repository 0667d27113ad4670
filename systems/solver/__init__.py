"""Sequential impulses in soft substeps, a bundle of SIMD lanes at a time.

The scheme follows Erin Catto's Box3D: collide once; then in each substep accelerate, warm start, solve with soft
push-out, move, and relax. `colouring` puts manifolds that share no body side by side, `bundles` moves them into
lanes and back, `sweeps` solves them, `bodies` integrates, `substeps` orders those passes, and
`bounce` adds restitution.
"""
