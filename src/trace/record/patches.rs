//! Takes in the changes that updates make to an executable's tasks.

use super::budget::{Budget, Claim, Texts};
use super::plan::{Argument, Change, Plan, Stage};
use super::{Fields, Records};

impl Records {
    pub fn patched(&mut self, fields: &Fields) -> Option<()> {
        let plan = self.plans.get_mut(&fields.integer("plan")?)?;
        (plan.stage != Stage::Cut).then(|| plan.stage = Stage::Patching)
    }

    /// Updates come as often as runs, so that budget pays.
    fn patch(
        &mut self,
        fields: &Fields,
        add: impl FnOnce(&mut Plan, &mut Texts, &mut Budget) -> Option<()>,
    ) -> Option<()> {
        let plan = self.plans.get_mut(&fields.integer("plan")?);
        let plan = plan.filter(|plan| plan.stage == Stage::Patching)?;
        add(plan, &mut self.texts, &mut self.budgets.runs).or_else(|| {
            plan.stage = Stage::Cut;
            None
        })
    }

    pub(super) fn change_task(&mut self, fields: &Fields) -> Option<()> {
        self.patch(fields, |plan, texts, budget| {
            let change = Change {
                from_run: plan.works.len(),
                task: fields.integer("task").filter(|&n: &u32| (n as usize) < plan.tasks.len())?,
                launch: texts.share(
                    fields.text("launch").unwrap_or_default(),
                    budget,
                    Claim::Repeat,
                )?,
                arguments: Vec::new(),
            };
            budget.push(Claim::Repeat, &mut plan.changes, change)
        })
    }

    pub(super) fn change_argument(&mut self, fields: &Fields) -> Option<()> {
        self.patch(fields, |plan, texts, budget| {
            let argument = Argument::read(fields, |text| texts.share(text, budget, Claim::Repeat))?;
            let change = plan.changes.last_mut().filter(|change| change.task == argument.task)?;
            budget.push(Claim::Repeat, &mut change.arguments, argument)
        })
    }
}
