/* Our wire layouts, against libibmad's independent tables and against known values. */
#include <glib.h>
#include <string.h>

#include "ib/rate.h"
#include "ib/smp.h"
#include "support/suite.h"

#include <infiniband/mad.h>

static const struct {
	wire_field ours;
	enum MAD_FIELDS theirs;
} pairs[] = {
	{ MAD_CLASS, IB_MAD_MGMTCLASS_F },
	{ MAD_CLASS_VERSION, IB_MAD_CLASSVER_F },
	{ MAD_STATUS, IB_MAD_STATUS_F },
	{ MAD_TID, IB_MAD_TRID_F },
	{ MAD_ATTRIBUTE, IB_MAD_ATTRID_F },
	{ MAD_MODIFIER, IB_MAD_ATTRMOD_F },
	{ SMP_DIRECTION, IB_DRSMP_DIRECTION_F },
	{ SMP_STATUS, IB_DRSMP_STATUS_F },
	{ SMP_HOP_POINTER, IB_DRSMP_HOPPTR_F },
	{ SMP_HOP_COUNT, IB_DRSMP_HOPCNT_F },
	{ SMP_M_KEY, IB_MAD_MKEY_F },
	{ SMP_DR_SLID, IB_DRSMP_DRSLID_F },
	{ SMP_DR_DLID, IB_DRSMP_DRDLID_F },
	{ NI_TYPE, IB_NODE_TYPE_F },
	{ NI_PORT_COUNT, IB_NODE_NPORTS_F },
	{ NI_SYSTEM_GUID, IB_NODE_SYSTEM_GUID_F },
	{ NI_NODE_GUID, IB_NODE_GUID_F },
	{ NI_PORT_GUID, IB_NODE_PORT_GUID_F },
	{ NI_PARTITION_CAP, IB_NODE_PARTITION_CAP_F },
	{ NI_DEVICE_ID, IB_NODE_DEVID_F },
	{ NI_REVISION, IB_NODE_REVISION_F },
	{ NI_LOCAL_PORT, IB_NODE_LOCAL_PORT_F },
	{ NI_VENDOR_ID, IB_NODE_VENDORID_F },
	{ SI_LINEAR_CAP, IB_SW_LINEAR_FDB_CAP_F },
	{ SI_MULTICAST_CAP, IB_SW_MCAST_FDB_CAP_F },
	{ SI_LINEAR_TOP, IB_SW_LINEAR_FDB_TOP_F },
	{ SI_LIFETIME, IB_SW_LIFE_TIME_F },
	{ SI_PORT_STATE_CHANGE, IB_SW_STATE_CHANGE_F },
	{ SI_OPTIMIZED_SL2VL, IB_SW_OPT_SLTOVL_MAPPING_F },
	{ SI_ENFORCEMENT_CAP, IB_SW_PARTITION_ENFORCE_CAP_F },
	{ SI_CAN_ENFORCE_INBOUND, IB_SW_PARTITION_ENF_INB_F },
	{ SI_CAN_ENFORCE_OUTBOUND, IB_SW_PARTITION_ENF_OUTB_F },
	{ SI_ENHANCED_PORT0, IB_SW_ENHANCED_PORT0_F },
	{ SI_MULTICAST_TOP, IB_SW_MCAST_FDB_TOP_F },
	{ PI_M_KEY, IB_PORT_MKEY_F },
	{ PI_PREFIX, IB_PORT_GID_PREFIX_F },
	{ PI_LID, IB_PORT_LID_F },
	{ PI_SM_LID, IB_PORT_SMLID_F },
	{ PI_CAPABILITIES, IB_PORT_CAPMASK_F },
	{ PI_M_KEY_LEASE, IB_PORT_MKEY_LEASE_F },
	{ PI_LOCAL_PORT, IB_PORT_LOCAL_PORT_F },
	{ PI_WIDTH_ENABLED, IB_PORT_LINK_WIDTH_ENABLED_F },
	{ PI_WIDTH_SUPPORTED, IB_PORT_LINK_WIDTH_SUPPORTED_F },
	{ PI_WIDTH_ACTIVE, IB_PORT_LINK_WIDTH_ACTIVE_F },
	{ PI_SPEED_SUPPORTED, IB_PORT_LINK_SPEED_SUPPORTED_F },
	{ PI_STATE, IB_PORT_STATE_F },
	{ PI_PHYS_STATE, IB_PORT_PHYS_STATE_F },
	{ PI_DOWN_DEFAULT, IB_PORT_LINK_DOWN_DEF_F },
	{ PI_M_KEY_PROTECTION, IB_PORT_MKEY_PROT_BITS_F },
	{ PI_LMC, IB_PORT_LMC_F },
	{ PI_SPEED_ACTIVE, IB_PORT_LINK_SPEED_ACTIVE_F },
	{ PI_SPEED_ENABLED, IB_PORT_LINK_SPEED_ENABLED_F },
	{ PI_NEIGHBOR_MTU, IB_PORT_NEIGHBOR_MTU_F },
	{ PI_SM_SL, IB_PORT_SMSL_F },
	{ PI_VL_CAP, IB_PORT_VL_CAP_F },
	{ PI_VL_HIGH_LIMIT, IB_PORT_VL_HIGH_LIMIT_F },
	{ PI_VL_ARB_HIGH_CAP, IB_PORT_VL_ARBITRATION_HIGH_CAP_F },
	{ PI_VL_ARB_LOW_CAP, IB_PORT_VL_ARBITRATION_LOW_CAP_F },
	{ PI_MTU_CAP, IB_PORT_MTU_CAP_F },
	{ PI_VL_STALL_COUNT, IB_PORT_VL_STALL_COUNT_F },
	{ PI_HOQ_LIFE, IB_PORT_HOQ_LIFE_F },
	{ PI_OPERATIONAL_VLS, IB_PORT_OPER_VLS_F },
	{ PI_ENFORCE_INBOUND, IB_PORT_PART_EN_INB_F },
	{ PI_ENFORCE_OUTBOUND, IB_PORT_PART_EN_OUTB_F },
	{ PI_M_KEY_VIOLATIONS, IB_PORT_MKEY_VIOL_F },
	{ PI_PKEY_VIOLATIONS, IB_PORT_PKEY_VIOL_F },
	{ PI_QKEY_VIOLATIONS, IB_PORT_QKEY_VIOL_F },
	{ PI_DIAG_CODE, IB_PORT_DIAG_F },
	{ PI_INIT_TYPE, IB_PORT_INIT_TYPE_F },
	{ PI_INIT_TYPE_REPLY, IB_PORT_INIT_TYPE_REPLY_F },
	{ PI_FILTER_RAW_INBOUND, IB_PORT_FILTER_RAW_INB_F },
	{ PI_FILTER_RAW_OUTBOUND, IB_PORT_FILTER_RAW_OUTB_F },
	{ PI_RESPONSE_TIME, IB_PORT_RESP_TIME_VAL_F },
	{ PI_MAX_CREDIT_HINT, IB_PORT_MAX_CREDIT_HINT_F },
	{ PI_GUID_CAP, IB_PORT_GUID_CAP_F },
	{ PI_CLIENT_REREGISTER, IB_PORT_CLIENT_REREG_F },
	{ PI_SUBNET_TIMEOUT, IB_PORT_SUBN_TIMEOUT_F },
	{ PI_PHY_ERRORS, IB_PORT_LOCAL_PHYS_ERR_F },
	{ PI_OVERRUN_ERRORS, IB_PORT_OVERRUN_ERR_F },
	{ PI_ROUND_TRIP, IB_PORT_LINK_ROUND_TRIP_F },
	{ PI_CAPABILITIES2, IB_PORT_CAPMASK2_F },
	{ PI_SPEED_EXT_ACTIVE, IB_PORT_LINK_SPEED_EXT_ACTIVE_F },
	{ PI_SPEED_EXT_SUPPORTED, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F },
	{ PI_SPEED_EXT_ENABLED, IB_PORT_LINK_SPEED_EXT_ENABLED_F },
	{ SMI_GUID, IB_SMINFO_GUID_F },
	{ SMI_KEY, IB_SMINFO_KEY_F },
	{ SMI_ACTIVITY, IB_SMINFO_ACT_F },
	{ SMI_PRIORITY, IB_SMINFO_PRIO_F },
	{ SMI_STATE, IB_SMINFO_STATE_F },
	{ NOTICE_GENERIC, IB_NOTICE_IS_GENERIC_F },
	{ NOTICE_TYPE, IB_NOTICE_TYPE_F },
	{ NOTICE_PRODUCER, IB_NOTICE_PRODUCER_F },
	{ NOTICE_TRAP, IB_NOTICE_TRAP_NUMBER_F },
	{ NOTICE_ISSUER_LID, IB_NOTICE_ISSUER_LID_F },
	{ NOTICE_CAPABILITIES, IB_NOTICE_DATA_144_CAPMASK_F },
};

START_TEST(fields_agree_with_libibmad)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	wire_field ours = pairs[_i].ours;
	enum MAD_FIELDS theirs = pairs[_i].theirs;
	bool wide = wire_width(ours) == 64;

	for (int round = 0; round < 20; round++) {
		uint32_t mine[MAD_SIZE / 4], reference[MAD_SIZE / 4];
		uint64_t value = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);

		for (size_t i = 0; i < G_N_ELEMENTS(mine); i++)
			mine[i] = reference[i] = g_rand_int(random);
		ck_assert_uint_eq(wire_get(mine, ours),
				  wide ? mad_get_field64(reference, 0, theirs) :
					 mad_get_field(reference, 0, theirs));
		wire_set(mine, ours, value);
		if (wide)
			mad_set_field64(reference, 0, theirs, value);
		else
			mad_set_field(reference, 0, theirs,
				      value & ((1ULL << wire_width(ours)) - 1));
		ck_assert_mem_eq(mine, reference, MAD_SIZE);
	}
}

START_TEST(rates_take_the_fastest_code_that_fits)
{
	static const struct {
		struct link_mode mode;
		unsigned code;
	} cases[] = {
		{ { 1, SPEED_SDR }, 2 },   { { 4, SPEED_SDR }, 3 },   { { 4, SPEED_QDR }, 7 },
		{ { 4, SPEED_FDR10 }, 7 }, { { 4, SPEED_FDR }, 12 },  { { 4, SPEED_EDR }, 16 },
		{ { 2, SPEED_HDR }, 16 },  { { 4, SPEED_HDR }, 17 },  { { 4, SPEED_NDR }, 21 },
		{ { 4, SPEED_XDR }, 23 },  { { 12, SPEED_XDR }, 24 }, { { 2, SPEED_FDR }, 19 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		ck_assert_uint_eq(rate_code(link_nominal_mbps(cases[i].mode)), cases[i].code);
	for (unsigned code = RATE_CODE_MIN; code <= RATE_CODE_MAX; code++)
		ck_assert_uint_eq(rate_code(rate_code_mbps(code) + 1), code);
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, fields_agree_with_libibmad, 0, G_N_ELEMENTS(pairs));
	tcase_add_test(tests, rates_take_the_fastest_code_that_fits);
}
