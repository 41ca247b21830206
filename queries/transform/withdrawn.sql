-- The runs or baselines `unmarked`, with whether a note has withdrawn each. A note follows a measurement that moved.
WITH withdrawals AS (
    SELECT DISTINCT coalesce(moved_from, measurement_id) AS measurement_id FROM noted_measurements WHERE type = 'withdrawn'
)

-- The withdrawals stand on the left, which is the side that a join holds in memory.
SELECT run.*, own.measurement_id IS NOT NULL OR former.measurement_id IS NOT NULL AS withdrawn
FROM withdrawals AS former
RIGHT JOIN (withdrawals AS own RIGHT JOIN unmarked AS run ON run.measurement_id = own.measurement_id)
    ON run.moved_from = former.measurement_id
