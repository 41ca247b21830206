-- The runs or baselines `unmarked`, with whether a note has withdrawn each. A note follows a measurement that moved.
WITH withdrawals AS (
    SELECT DISTINCT coalesce(moved_from, measurement_id) AS id FROM noted_measurements WHERE type = 'withdrawn'
)

-- The withdrawals stand on the left, which is the side that a join holds in memory.
SELECT run.*, own_id IS NOT NULL OR former_id IS NOT NULL AS withdrawn
FROM (SELECT id AS former_id FROM withdrawals) AS former
RIGHT JOIN ((SELECT id AS own_id FROM withdrawals) AS own RIGHT JOIN unmarked AS run ON run.measurement_id = own_id)
    ON run.moved_from = former_id
