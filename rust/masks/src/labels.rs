//! One class for each pixel, for a loss that is averaged over the classes that are given out.
//!
//! ```text
//! for each class by itself: settle its threshold, and keep it if its mask beats the empty one
//! give each pixel to the kept class whose score gains most: (p - threshold) * slope
//! ```
//!
//! The slope falls with a class's size, so a small class wins the pixels that it disputes with a
//! large one. This is one linear step from the classes' own best masks, and is not exact. No label
//! map of the same classes can beat those masks, which gives the gap.

use minrisk_base::error::Result;
use minrisk_base::memory::{try_collect, try_push, try_vec};
use minrisk_base::runtime::{Kernel, Runtime};
use minrisk_base::simd::Float;
use minrisk_sets::Overlap;

use super::binary::large_mask;
use super::exact::{self, Labelled};
use super::image::{Image, Maps, Source};
use super::kernels::{self, BLOCK, Claim, Members, Tally};
use super::moments::Moments;
use super::score::Score;
use super::survey;
use super::threshold::{Search, settle};
use super::workers::{Decisions, Workers, each_image};

/// A thread holds a block of every class, and reads a chunk of them without a pause.
const MOST_CLASSES: usize = 1 << 16;

/// Writes a class for each valid pixel, and -1 for the others. A class that is not kept gets a
/// threshold of 1.
pub fn decode_labels(
    maps: &Maps,
    loss: Overlap,
    out: Decisions<i64>,
    runtime: &Runtime,
) -> Result<()> {
    assert!(maps.classes <= MOST_CLASSES, "the caller refuses more");
    if maps.probs.is_double() {
        decode_as::<f64>(maps, loss, out, runtime)
    } else {
        decode_as::<f32>(maps, loss, out, runtime)
    }
}

fn decode_as<F: Float>(
    maps: &Maps,
    loss: Overlap,
    out: Decisions<i64>,
    runtime: &Runtime,
) -> Result<()> {
    let size = maps.size()?;
    let kernels = kernels::at_level::<F>(runtime.level);
    each_image(size, out, runtime, |number, out, workers| {
        let source = Source { maps, size, number, kernels };
        let image = survey::joint(source, workers)?;
        let score = |class| Score::new(loss, image.extent(class), source.present(class));
        let scores = try_collect((0..size.classes).map(score))?;
        let kept = keep(&image, &scores, workers)?;
        let claims = Claims::new(&kept)?;
        let masks = assign(&image, &claims, out.actions, workers)?;
        out.thresholds.fill(1.0);
        let mut classes = 0.0;
        let mut risks = 0.0;
        let mut gaps = 0.0;
        for ((search, claim), mask) in kept.iter().zip(&claims.all).zip(&masks) {
            out.thresholds[search.class] = search.threshold.widen();
            if mask.count == 0.0 {
                continue;
            }
            let risk = if search.score.is_small(mask.count) {
                let may_have = &|block| claims.may_win(claim, &image, block);
                let labelled = Labelled { labels: out.actions, may_have };
                exact::risk(&image, loss, search.class, labelled, workers)?
            } else {
                mask.risk(&loss, kernels::terms::<F>())
            };
            classes += 1.0;
            risks += risk;
            gaps += (search.score.ceiling(search.ratio()) - (1.0 - risk)).max(0.0);
        }
        out.risks[0] = if classes > 0.0 { risks / classes } else { loss.risk_of_nothing(0.0) };
        out.gaps[0] = gaps / classes.max(1.0);
        runtime.count(Kernel::Along, 1);
        Ok(())
    })
}

/// The settled searches of the classes to keep, in order. There are none only if no pixel is valid.
fn keep<F: Float>(
    image: &Image<F>,
    scores: &[Score],
    workers: &mut Workers<F>,
) -> Result<Vec<Search<F>>> {
    let possible = scores.iter().enumerate().filter(|(_, score)| score.top > 0.0);
    let hopeful =
        possible.clone().filter(|(_, own)| !own.prefers_empty(1.0 - own.ceiling(own.top)));
    let mut searches = try_collect(hopeful.map(|(class, score)| Search::new(class, *score)))?;
    settle(image, &mut searches, workers)?;
    let mut kept = Vec::new();
    for search in searches {
        if beats_empty(image, &search, workers)? {
            try_push(&mut kept, search)?;
        }
    }
    if kept.is_empty() {
        // One class takes every pixel: that which gains most by it.
        let count = scores.iter().map(|score| score.mass).sum();
        let gain = |score: &Score| {
            let everything = Tally { count, mass: score.mass, ..Tally::NONE };
            score.floor(score.ratio(&everything)) + score.empty_risk
        };
        let best = possible.reduce(|best, own| if gain(own.1) > gain(best.1) { own } else { best });
        kept.extend(best.map(|(class, score)| Search::new(class, *score)));
        settle(image, &mut kept, workers)?;
    }
    Ok(kept)
}

fn beats_empty<F: Float>(
    image: &Image<F>,
    search: &Search<F>,
    workers: &mut Workers<F>,
) -> Result<bool> {
    let score = &search.score;
    let by_floor = score.prefers_empty(1.0 - score.floor(search.ratio()));
    if by_floor == score.prefers_empty(1.0 - score.ceiling(search.ratio())) {
        return Ok(!by_floor);
    }
    let best = if score.is_small(search.mask.count) {
        exact::best(image, search, workers)?
    } else {
        large_mask(image, search, &mut [], workers)?
    };
    Ok(!score.prefers_empty(best.risk))
}

/// A class as a positive float, whose bits count up with it. So it converts back by a subtraction.
fn key<F: Float>(class: i64) -> F {
    F::from_index(F::rounded(1.5 * (1u64 << F::MANTISSA_BITS) as f64).index() + class)
}

/// The claims of the kept classes.
struct Claims<F> {
    all: Vec<Claim<F>>,
    /// What some class claims even where its probability is 0.
    floor: F,
}

impl<F: Float> Claims<F> {
    fn new(kept: &[Search<F>]) -> Result<Self> {
        let slope = |search: &Search<F>| search.score.slope(&search.mask);
        let steepest = kept.iter().map(slope).fold(0.0, f64::max);
        let all = try_collect(kept.iter().map(|search| Claim {
            class: search.class,
            key: key(search.class as i64),
            threshold: search.threshold,
            slope: F::rounded(slope(search) / steepest),
        }))?;
        let floor = all.iter().map(|claim| claim.on(F::zero())).fold(F::of(-1.0), F::max);
        Ok(Self { all, floor })
    }

    fn may_win(&self, claim: &Claim<F>, image: &Image<F>, block: usize) -> bool {
        claim.on(image.top(claim.class, block)) >= self.floor
    }
}

struct Chunk<'a> {
    labels: &'a mut [i64],
    masks: Vec<Moments>,
    /// The claims that may have won a pixel of the current block, by their place among all.
    winners: Vec<usize>,
}

/// Writes the labels, and gives each kept class's moments.
fn assign<F: Float>(
    image: &Image<F>,
    claims: &Claims<F>,
    labels: &mut [i64],
    workers: &mut Workers<F>,
) -> Result<Vec<Moments>> {
    let Source { size, kernels, .. } = image.source;
    let blank = || try_vec(Moments::default(), claims.all.len());
    let states = labels
        .chunks_mut(size.blocks_per_chunk() * BLOCK)
        .map(|labels| Ok(Chunk { labels, masks: blank()?, winners: Vec::new() }));
    let reads = size.blocks() * (4 + claims.all.len());
    let chunks = workers.each_block(reads, states, |chunk, block, buffers| {
        let len = size.padded(block);
        let tile = buffers.tile.first(size.classes * len);
        let mut best = [F::zero(); BLOCK];
        let mut keys = [key::<F>(-1); BLOCK];
        let valid = image.source.valid(block, &mut buffers.scratch.valid);
        for (best, &valid) in best.iter_mut().zip(valid) {
            *best = F::of(if valid == 0 { f64::INFINITY } else { f64::NEG_INFINITY });
        }
        chunk.winners.clear();
        for (place, claim) in claims.all.iter().enumerate() {
            if claims.may_win(claim, image, block) {
                let probs = &mut tile[chunk.winners.len() * len..][..len];
                image.copy(claim.class, block, &mut buffers.scratch, probs);
                if kernels.compete(probs, *claim, &mut best, &mut keys) {
                    try_push(&mut chunk.winners, place)?;
                    continue;
                }
            }
            image.digest(claim.class, block).add_powers_to(&mut chunk.masks[place].outside);
        }
        for (&place, probs) in chunk.winners.iter().zip(tile.chunks_exact(len)) {
            let class = claims.all[place].class as i64;
            let members = Members { keys: &keys, low: key(class - 1), high: key(class) };
            kernels.moments(probs, members, &mut chunk.masks[place]);
        }
        for (label, own) in size.part_of_chunk(chunk.labels, block).iter_mut().zip(&keys) {
            *label = own.index() - key::<F>(0).index();
        }
        Ok(())
    })?;
    let mut masks = blank()?;
    for chunk in chunks {
        masks.iter_mut().zip(&chunk.masks).for_each(|(mask, own)| mask.add(own));
    }
    Ok(masks)
}
